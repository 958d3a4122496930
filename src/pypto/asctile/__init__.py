"""The AscTile language, recorded as graphs. Users import it as `asctile` or `asc2`."""
