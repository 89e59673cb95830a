"""What the plug-in adds to a conductor: RPC methods, verdicts, takeover, resuming."""
