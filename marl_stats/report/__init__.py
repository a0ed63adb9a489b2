"""Tables, figures, animations and the HTML page. They show what the analyses have computed."""
