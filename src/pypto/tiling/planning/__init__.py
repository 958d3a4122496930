"""From a legal graph to a plan: stages, concrete tiles, and the cores that run them."""
