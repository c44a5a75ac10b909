"""Structured, predicated SSA: nodes, builder, text form, verifier and interpreter."""
