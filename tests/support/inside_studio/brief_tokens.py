"""Label Studio's settings, but with access tokens that last 2 s in place of 300. It has no switch for that."""

from datetime import timedelta

# The second module reads the settings while it is loaded, so the first must be there by then.
from core.settings.base import *  # noqa: F403
from label_studio.core.settings.label_studio import *  # noqa: F403

SIMPLE_JWT = {"ACCESS_TOKEN_LIFETIME": timedelta(seconds=2)}
