"""What a traced function sees around it: a substitute for each thing that it reads from outside.

No substitute lets the real thing be changed, and what is not known to be pure refuses to be used.
So the function leaves no mark, and no module needs patching.
"""

from gpukern._trace._world._devices import mentions_device
from gpukern._trace._world._functions import is_users
from gpukern._trace._world._substitutes import new_world
from gpukern._trace._world._world import World

__all__ = ["World", "is_users", "mentions_device", "new_world"]
