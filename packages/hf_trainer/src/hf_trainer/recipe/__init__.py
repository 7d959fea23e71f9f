"""`--recipe auto`: a head fitted on the frozen encoder, and then fine-tuning from that head."""
