import sys

from gpukern._cli import main

sys.exit(main())
