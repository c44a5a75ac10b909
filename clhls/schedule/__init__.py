"""IR to Plan: every decision about the hardware is made here."""
