"""From a study to its result: resolve it into a design, run that, and record what came out."""
