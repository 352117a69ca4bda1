"""An LSTM's layouts, layers and directions; its state going in and coming out."""
