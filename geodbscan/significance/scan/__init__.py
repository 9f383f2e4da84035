"""The adaptive scan: candidate zones of many sizes and shapes, and the selection among them."""
