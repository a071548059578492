from protocol_audit.cli import main

if __name__ == "__main__":
    main(prog_name="protocol-audit")
