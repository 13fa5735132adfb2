"""All that Loki says to agents. The wording is in `texts/`, and `briefs` puts it together."""
