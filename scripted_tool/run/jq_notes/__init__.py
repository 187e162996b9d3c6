"""Notes that give a result's real shape, when jq failed on it or looked in it for a key that it lacks."""
