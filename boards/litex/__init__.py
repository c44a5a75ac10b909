"""Boards on Ethernet, through LiteEth and LiteDRAM. They need the extra `litex`."""
