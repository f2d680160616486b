"""What every stage shares: settings, errors, records, text analysis and the cluster."""
