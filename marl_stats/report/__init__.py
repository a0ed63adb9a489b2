"""Tables, figures, animations, the HTML report and exports."""
