"""Training full transformers: jobs, the loop with its checkpoints, measurements, and the named experiments."""

from induction.training.dictionary_job import DictionaryJob
from induction.training.loop import fit
from induction.training.markov_job import MarkovJob
from induction.training.records import model_of, shipped

__all__ = ["DictionaryJob", "MarkovJob", "fit", "model_of", "shipped"]
