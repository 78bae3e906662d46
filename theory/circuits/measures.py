"""Errors of a model against a task's definition."""

import numpy as np

import theory
from dynamics._support.arrays import Floats, Integers
from dynamics.models.transformer import Transformer, tasks


def kgram_error(model: Transformer, tokens: Integers, order: int) -> float:
    """The largest distance from the conditional k-gram where that is defined, and of a row's sum from 1 anywhere."""
    laws = model.predict(tokens)
    truth = theory.conditional_kgram(tokens, laws.shape[-1], order)
    return float(np.maximum(abs(laws - np.where(np.isnan(truth), laws, truth)).max(), abs(laws.sum(-1) - 1).max()))


def one_hot_error(outputs: Floats, answers: Integers) -> float:
    """The largest distance of `outputs` from the one-hot rows of `answers`."""
    return float(abs(outputs - (answers[..., None] == np.arange(outputs.shape[-1]))).max())


def induction_error(model: Transformer, tokens: Integers) -> float:
    """The largest distance from the induction task's one-hot answers."""
    return one_hot_error(model.predict(tokens), tasks.induction_answers(tokens, model.architecture.vocabulary))
