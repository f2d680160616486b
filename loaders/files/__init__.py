"""Reading files as people save them: sources, JSON records, tables and the values in cells."""
