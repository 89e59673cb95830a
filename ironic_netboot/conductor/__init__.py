"""What the plug-in adds to a conductor: RPC methods, takeover and the sweep."""
