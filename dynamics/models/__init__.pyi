from .chen_subsets import chen as chen
from .edelman_bigrams import edelman as edelman
from .ekbote import Ekbote as Ekbote
from .losses import cross_entropy as cross_entropy
from .makkuva_basins import makkuva as makkuva
from .nichani_graphs import nichani as nichani
from .nichani_graphs import random_parents as random_parents
from .window import attend as attend
