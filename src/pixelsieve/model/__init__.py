"""All that prediction needs: the model, the tiled predictor and the model's file."""
