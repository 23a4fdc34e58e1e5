      - uses: actions/checkout@v5
        with:
          repository: @REPOSITORY@
          path: .contracts
          # If that repository is private, store a token that may read it as this secret.
          token: ${{ secrets.CONTRACTS_TOKEN || github.token }}
          fetch-depth: 0
          persist-credentials: false
