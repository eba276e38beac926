"""What an owner does with whole conversations: read, search, rename, branch and delete them."""
