from .ekbote import Ekbote as Ekbote
from .window import attend as attend
