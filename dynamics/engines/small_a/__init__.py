"""The paper's model without the norm, to first order in a: the `expansion` and `linear` engines of stage 1."""
