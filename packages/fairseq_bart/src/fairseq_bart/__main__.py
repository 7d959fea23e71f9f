"""`python -m fairseq_bart`, which is what `torchrun -m fairseq_bart train ...` starts."""

from fairseq_bart.cli import main

if __name__ == "__main__":
    main()
