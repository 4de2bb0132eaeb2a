# The models that have a short name. docs/models.md explains the keys.
version: 1

# With no --model, the first of these that can be had.
defaults: ["qwen2.5-coder:7b", "qwen2.5-coder:1.5b", "smollm3:3b", "smollm2:1.7b"]

# Lets memory find notes by their meaning.
embedder: all-minilm

models:
  - name: "qwen2.5-coder:7b"
    ollama: "qwen2.5-coder:latest"
    draft: "qwen2.5-coder:0.5b"
    memory: 6000000000
    repository: Qwen/Qwen2.5-Coder-7B-Instruct-GGUF
    revision: "13fb94bfda8c8cf22497dc57b78f391a9acb426a"
    files:
      - path: qwen2.5-coder-7b-instruct-q4_k_m.gguf
        size: 4683073536
        sha256: "509287f78cb4d4cf6b3843734733b914b2c158e43e22a7f4bf5e963800894d3c"

  - name: "qwen2.5-coder:1.5b"
    memory: 2100000000
    repository: Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF
    revision: "f86cb2c1fa58255f8052cc32aeede1b7482d4361"
    files:
      - path: qwen2.5-coder-1.5b-instruct-q4_k_m.gguf
        size: 1117320768
        sha256: "cc324af070c2ecbfd324a30884d2f951a7ff756aba85cb811a6ec436933bb046"

  - name: "qwen2.5-coder:0.5b"
    memory: 1200000000
    repository: Qwen/Qwen2.5-Coder-0.5B-Instruct-GGUF
    revision: "ebb2015119c907b064c512bf053e945850b5875f"
    files:
      - path: qwen2.5-coder-0.5b-instruct-q8_0.gguf
        size: 675710848
        sha256: "e1a77721fa97d412f121878223eec81fb4ae6f271e18f922d746711f67b344d1"

  - name: "smollm3:3b"
    memory: 3700000000
    repository: HuggingFaceTB/SmolLM3-3B
    revision: "fcdab600285a1a9288ed2b08a38e2499bb9cca79"
    files:
      - path: config.json
        size: 1915
        sha256: "c72b1031274ff4626e434d0019e88e95a767460135db9ee492eb80652b786af1"
        git_id: "89ad848b8bbebe0ae085847b7b2e010a4aa1b408"
      - path: tokenizer.json
        size: 17208819
        sha256: "7b6a500b662a34eb3f0374db856ba4ad7de4c81040571d78dc0d357238930005"
      - path: tokenizer_config.json
        size: 50387
        sha256: "59a64b39f05ee0acf7479bbccf99a44d9e481c1a4a494eb03838ae3c35eb29be"
        git_id: "61910c2db5cbdc9e6a6f37e14aaf00584cc6ad47"
      - path: chat_template.jinja
        size: 5572
        sha256: "a67c8ce5792ac7cabbdd2c00d55bcea8e5f634408502ac27473e5a02366cab39"
        git_id: "b7afcf5ba0240d4ab66ef6c349263d2ebd2543ba"
      - path: model-00001-of-00002.safetensors
        size: 4966315264
        sha256: "e5eed4113a925264c33e3cdf76cd9f547c06a207ef2270914a7274a2bf685ffd"
      - path: model-00002-of-00002.safetensors
        size: 1183919744
        sha256: "6c3ad90646457295723e4da5ee8afac47006e20407b122df5174693dd8d68a43"

  - name: "smollm2:1.7b"
    ollama: "smollm2:latest"
    draft: "smollm2:135m"
    memory: 3100000000
    repository: HuggingFaceTB/SmolLM2-1.7B-Instruct
    revision: "31b70e2e869a7173562077fd711b654946d38674"
    files:
      - path: config.json
        size: 908
        sha256: "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea"
        git_id: "207e75b189e8d8b72a8966dddcce5502f653e5ba"
      - path: tokenizer.json
        size: 2104556
        sha256: "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c"
        git_id: "f922b1797f0c88e71addc8393787831f2477a4bd"
      - path: tokenizer_config.json
        size: 3764
        sha256: "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df"
        git_id: "8c7b22013909450429303ed10be4398bd63f5457"
      - path: model.safetensors
        size: 3422777952
        sha256: "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8"

  - name: "smollm2:135m"
    memory: 700000000
    repository: HuggingFaceTB/SmolLM2-135M-Instruct
    revision: "12fd25f77366fa6b3b4b768ec3050bf629380bac"
    files:
      - path: config.json
        size: 861
        sha256: "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a"
        git_id: "36293b6099200eb8aeb55ae2c01bca2ba46d80d0"
      - path: tokenizer.json
        size: 2104556
        sha256: "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c"
        git_id: "f922b1797f0c88e71addc8393787831f2477a4bd"
      - path: tokenizer_config.json
        size: 3764
        sha256: "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df"
        git_id: "8c7b22013909450429303ed10be4398bd63f5457"
      - path: model.safetensors
        size: 269060552
        sha256: "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"

  - name: all-minilm
    memory: 200000000
    repository: sentence-transformers/all-MiniLM-L6-v2
    revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
    files:
      - path: config.json
        size: 612
        sha256: "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"
        git_id: "72b987fd805cfa2b58c4c8c952b274a11bfd5a00"
      - path: tokenizer.json
        size: 466247
        sha256: "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"
        git_id: "cb202bfe2e3c98645018a6d12f182a434c9d3e02"
      - path: tokenizer_config.json
        size: 350
        sha256: "acb92769e8195aabd29b7b2137a9e6d6e25c476a4f15aa4355c233426c61576b"
        git_id: "c79f2b6a0cea6f4b564fed1938984bace9d30ff0"
      - path: model.safetensors
        size: 90868376
        sha256: "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"
