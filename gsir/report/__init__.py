"""The summary and the page that present one run."""
