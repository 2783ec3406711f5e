"""Each module is a subcommand, and imports what it needs late, so that --help is instant."""
