"""What an exercise is, and how an answer is observed, judged and told its verdict."""
