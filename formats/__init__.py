"""Files in and out: tables of reviews, records, predictions, and other tools' labels."""
