"""From a TF1 source to a graph of plain nodes. Only this part needs TensorFlow."""
