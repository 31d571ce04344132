"""Programs written for release 0.1.0. Frozen: never edit this folder. See docs/stability.md."""
