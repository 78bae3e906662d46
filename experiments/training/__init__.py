"""Training full transformers: jobs, the loop with its checkpoints, measurements, and the named experiments."""

from experiments.training.dictionary_job import DictionaryJob
from experiments.training.loop import fit
from experiments.training.markov_job import MarkovJob
from experiments.training.records import model_of, shipped

__all__ = ["DictionaryJob", "MarkovJob", "fit", "model_of", "shipped"]
