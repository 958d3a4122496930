"""From a plan to Ascend C: select instructions, place buffers, insert flags, print."""
