"""Users' tables: reading them, and turning them into numbers."""
