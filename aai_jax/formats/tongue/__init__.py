"""From files of distances or contours to a corpus of tongue shapes. `loading` joins the steps."""
