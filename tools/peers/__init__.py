"""Times cubefold beside other libraries. docs/peers.md tells how."""
