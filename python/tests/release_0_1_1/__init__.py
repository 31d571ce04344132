"""Programs written for what release 0.1.1 added. Frozen: never edit this folder. See docs/stability.md."""
