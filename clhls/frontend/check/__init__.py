"""The syntax tree to the typed tree, with every error that needs no inlining to find."""
