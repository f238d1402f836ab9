"""What follows an approval: moving a deployment, and the model's name in a YAML file."""
