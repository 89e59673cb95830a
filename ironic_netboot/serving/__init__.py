"""From a MAC to a script or a refusal, with no HTTP.

The controller, the listener and ``explain`` all ask ``scripts.NodeScripts``.
"""

# Internal: programs may rely on no name in here.
__all__: list[str] = []
