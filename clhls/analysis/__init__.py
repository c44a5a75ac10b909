"""Facts about the IR. An analysis returns tables and leaves the IR alone."""
