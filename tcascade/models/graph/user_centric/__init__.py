"""RUC and DRUC: adoption from interest, activity and social pressure."""
