"""The three forges behind one face: fakes of GitHub and GitLab, and a real Gitea."""
