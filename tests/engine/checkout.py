"""What the tests of merging look at in the user's checkout."""


def tree(project, commit="HEAD"):
    return project.git("ls-tree", "-r", "--name-only", commit).split()


def state_of_checkout(project):
    return project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")
