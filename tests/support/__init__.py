"""What the tests share: a naive reference, random cases and fenced memory."""
