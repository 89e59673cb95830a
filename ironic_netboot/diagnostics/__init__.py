"""Why a machine does not boot, and whether a site is ready: explain and check."""
