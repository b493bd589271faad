"""The viewer: shows the figure pickled on standard input, and answers "shown" or why it cannot."""

import pickle
import sys


def main() -> None:
    picture = pickle.loads(sys.stdin.buffer.read())
    try:
        from matplotlib.backends.backend_tkagg import FigureCanvasTkAgg

        window = FigureCanvasTkAgg.new_manager(picture, 1)
        window.set_window_title(picture.get_suptitle() or "pyjanus")
        window.show()
    except Exception as error:
        print(error, flush=True)
        return
    print("shown", flush=True)
    tk_window = window.window  # type: ignore[attr-defined]
    tk_window.protocol("WM_DELETE_WINDOW", tk_window.quit)
    tk_window.mainloop()


if __name__ == "__main__":
    main()
