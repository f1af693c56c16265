"""Stats and dumps: reader -> fields -> records -> model -> advice -> text, page and trace."""
