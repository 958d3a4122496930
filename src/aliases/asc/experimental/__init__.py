import sys

import asctile

sys.modules[f"{__name__}.asctile"] = asctile
