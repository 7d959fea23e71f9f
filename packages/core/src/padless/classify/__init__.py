"""What passes between the layers: inputs, outputs, predictions and scores."""
