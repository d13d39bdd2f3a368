"""The options of an analysis: their declaration, files and precedence."""
