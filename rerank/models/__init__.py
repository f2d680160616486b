"""The learned models as serving holds them: plain arrays, with no LightGBM at run time."""
