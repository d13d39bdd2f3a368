"""Arrays in, arrays out: M(dt), mu, rival measures, prediction."""
