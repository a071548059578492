"""Problems whose true error can be computed."""
